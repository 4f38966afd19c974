"""Each area of the app: its pages, and the JSON API that they and other programs call."""
