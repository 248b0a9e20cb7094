"""Times other packages beside tomolith, from host array to host array. See docs/performance.md."""
