"""The styles that a spec can be rendered in. Each is `templates/<style>.py.jinja`."""

STYLES = ("functional", "subclass", "sequential")
DEFAULT_STYLES = STYLES[:2]
