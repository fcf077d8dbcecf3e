"""The watchers' stored state, and the causes of a change or an alarm, read from the record."""
