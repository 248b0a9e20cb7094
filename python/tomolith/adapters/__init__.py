"""tomolith's projectors inside other frameworks. Import the module of the one that you use."""
