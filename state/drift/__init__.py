"""What Spirit makes of the scores: moving averages, the alarm and the note."""
