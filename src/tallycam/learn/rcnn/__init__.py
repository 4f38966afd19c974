"""R-CNN and Faster R-CNN on a frozen ResNet-18, trained from labelled boxes."""
