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


def _site_rcnn(name: str, device: str) -> FaceFinder:
    return RcnnFaces(rcnn.TwoStage.of_site(name, True, device), name, device)


def _other_finder(name: str, device: str) -> FaceFinder | None:
    """Any detector behind the skin prefilter, or a trained model's file."""
    if name.startswith(SkinFirst.PREFIX):
        return SkinFirst(FINDERS.make(name.removeprefix(SkinFirst.PREFIX), device))
    if Path(name).suffix or Path(name).is_file():
        return RcnnFaces(rcnn.TwoStage(Path(name), device), str(Path(name).absolute()), device)
    return None


def _siamese(name: str, device: str) -> Recogniser:
    return siamese.Siamese(SFace(device), name)


FINDERS = Methods[FaceFinder](
    "detector",
    {"yunet": YuNet, "mtcnn": Mtcnn, "haar": Haar, **{name: partial(_site_rcnn, name) for name in rcnn.METHODS}},
    preference=("yunet", "mtcnn"),
    otherwise=_other_finder,
)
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
