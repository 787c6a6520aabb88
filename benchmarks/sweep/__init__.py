"""Every feature through each interface, beside the fastest peer, and again at ten times the size."""
