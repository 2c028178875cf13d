"""`huddle report`: many runs, grouped by their settings and compared over seeds."""
