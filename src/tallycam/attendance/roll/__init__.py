"""Taking a roll call from photos, a kiosk or a door. `take.py` is the place to start."""
