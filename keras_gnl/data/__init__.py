"""Tables, calendars, windows and simulated networks."""
