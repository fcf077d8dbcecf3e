"""What the judges are asked, and how their answers are read."""
