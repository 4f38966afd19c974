"""Messages by email: the SMTP settings, the queue, what is sent and when."""
