"""Tables from users: reading, checking and aligning. pandas starts here."""
