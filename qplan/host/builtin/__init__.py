"""The Amplifier modules that come with qplan, for a bundle to name."""
