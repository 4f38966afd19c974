"""Teaching a detector one camera: labels for free, training, and a trial against the stock detector."""
