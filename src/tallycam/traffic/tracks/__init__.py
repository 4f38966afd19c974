"""From video files to tracks on one timeline, in one view of the road."""
