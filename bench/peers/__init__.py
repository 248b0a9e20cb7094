"""Times other packages beside tomolith, from host array to host array. docs/peers.md has the method."""
