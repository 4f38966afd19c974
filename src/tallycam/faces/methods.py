"""The face detectors and recognisers, by name."""

from functools import partial
from pathlib import Path

from tallycam.faces.detector import FaceDetector
from tallycam.faces.detectors.haar import Haar
from tallycam.faces.detectors.mtcnn import Mtcnn
from tallycam.faces.detectors.rcnn import RcnnFaces
from tallycam.faces.detectors.skin import SkinPrefilter
from tallycam.faces.detectors.yunet import YuNet
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.recognisers import siamese
from tallycam.faces.recognisers.dlib_resnet import DlibResnet
from tallycam.faces.recognisers.mobilefacenet import MobileFaceNet
from tallycam.faces.recognisers.sface import SFace
from tallycam.faces.recognisers.sift import Sift
from tallycam.faces.recognisers.subspaces import Eigenfaces, Fisherfaces, Lbph
from tallycam.learn.rcnn import model as rcnn
from tallycam.nets.methods import MethodRegistry


def face_detectors(site: Path | None) -> MethodRegistry[FaceDetector]:
    """The detectors, among which `rcnn` and `faster-rcnn` are those that were trained in this site's folder."""

    def load_trained(name: str, device: str) -> FaceDetector:
        return RcnnFaces(rcnn.TwoStageDetector.load_from_site(name, True, device, site), name, device)

    def load_other(name: str, device: str) -> FaceDetector | None:
        """Any detector behind the skin prefilter, or a trained model's file."""
        if name.startswith(SkinPrefilter.PREFIX):
            return SkinPrefilter(face_detectors(site).make(name.removeprefix(SkinPrefilter.PREFIX), device))
        if Path(name).suffix or Path(name).is_file():
            return RcnnFaces(rcnn.TwoStageDetector(Path(name), device), str(Path(name).absolute()), device)
        return None

    rcnns = {name: partial(load_trained, name) for name in rcnn.METHODS}
    return MethodRegistry(
        "detector", {"yunet": YuNet, "mtcnn": Mtcnn, "haar": Haar, **rcnns}, ("yunet", "mtcnn"), load_other
    )


def _siamese(name: str, device: str) -> Recogniser:
    return siamese.Siamese(SFace(device), name)


FACE_DETECTORS = face_detectors(None)
RECOGNISERS = MethodRegistry[Recogniser](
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
