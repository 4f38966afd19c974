"""The steps of a count, in this order: plan, track, merge, count and export."""
