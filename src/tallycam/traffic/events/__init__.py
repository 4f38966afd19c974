"""From tracks and a scene to crossings, turning movements and zone visits."""
