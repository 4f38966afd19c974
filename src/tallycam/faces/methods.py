"""The face detectors and recognisers, by name."""

from tallycam.faces.dlib_resnet import DlibResnet
from tallycam.faces.finder import FaceFinder
from tallycam.faces.mobilefacenet import MobileFaceNet
from tallycam.faces.mtcnn import Mtcnn
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.sface import SFace
from tallycam.faces.siamese import Siamese
from tallycam.faces.yunet import YuNet
from tallycam.nets.methods import Methods

FINDERS = Methods[FaceFinder]("detector", {"yunet": YuNet, "mtcnn": Mtcnn}, preference=("yunet", "mtcnn"))
RECOGNISERS = Methods[Recogniser](
    "recogniser",
    {
        "sface": SFace,
        "mobilefacenet": MobileFaceNet,
        "siamese": lambda device: Siamese(SFace(device)),
        "dlib-resnet": DlibResnet,
    },
    preference=("sface", "dlib-resnet"),
)
