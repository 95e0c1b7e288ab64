"""What tours and vehicle routes share: building them, and improving them part by part."""
