"""The face detectors and recognisers, by name."""

from functools import partial
from pathlib import Path

from tallycam.faces import siamese
from tallycam.faces.dlib_resnet import DlibResnet
from tallycam.faces.finder import FaceFinder
from tallycam.faces.haar import Haar
from tallycam.faces.mobilefacenet import MobileFaceNet
from tallycam.faces.mtcnn import Mtcnn
from tallycam.faces.rcnn import RcnnFaces
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.sface import SFace
from tallycam.faces.sift import Sift
from tallycam.faces.skin import SkinFirst
from tallycam.faces.subspaces import Eigenfaces, Fisherfaces, Lbph
from tallycam.faces.yunet import YuNet
from tallycam.learn.rcnn import model as rcnn
from tallycam.nets.methods import Methods


def finders_of(site: Path | None) -> Methods[FaceFinder]:
    """The detectors, among which `rcnn` and `faster-rcnn` are those that were trained in this site's folder."""

    def trained(name: str, device: str) -> FaceFinder:
        return RcnnFaces(rcnn.TwoStage.of_site(name, True, device, site), name, device)

    def other(name: str, device: str) -> FaceFinder | None:
        """Any detector behind the skin prefilter, or a trained model's file."""
        if name.startswith(SkinFirst.PREFIX):
            return SkinFirst(finders_of(site).make(name.removeprefix(SkinFirst.PREFIX), device))
        if Path(name).suffix or Path(name).is_file():
            return RcnnFaces(rcnn.TwoStage(Path(name), device), str(Path(name).absolute()), device)
        return None

    rcnns = {name: partial(trained, name) for name in rcnn.METHODS}
    return Methods("detector", {"yunet": YuNet, "mtcnn": Mtcnn, "haar": Haar, **rcnns}, ("yunet", "mtcnn"), other)


def _siamese(name: str, device: str) -> Recogniser:
    return siamese.Siamese(SFace(device), name)


FINDERS = finders_of(None)
RECOGNISERS = Methods[Recogniser](
    "recogniser",
    {
        "sface": SFace,
        "mobilefacenet": MobileFaceNet,
        **{name: partial(_siamese, name) for name in siamese.LOSSES},
        "dlib-resnet": DlibResnet,
        **{method.name: method for method in (Lbph, Eigenfaces, Fisherfaces, Sift)},
    },
    preference=("sface", "dlib-resnet"),
)
