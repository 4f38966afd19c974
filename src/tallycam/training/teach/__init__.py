"""Teaching a detector one camera: automatic labels, training, and validation against the stock detector."""
