"""A site that has been used for a year, and the time that its pages take."""
