"""The commands that train a model on the user's data: teach, rcnn train and gender train."""
