"""What the register can tell, each as a `Report`."""
