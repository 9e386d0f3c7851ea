"""What each mission's bands and products are."""
