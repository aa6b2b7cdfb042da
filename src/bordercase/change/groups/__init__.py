"""Groups of rows that the new model harms: searched for, or named by the user."""
