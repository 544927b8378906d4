"""What the linear models miss: a network, and for classes the nearest rows. Each is trusted as it earns."""
