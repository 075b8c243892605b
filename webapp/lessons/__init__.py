"""Working through a lab: pages, answers, progress, and what stays hidden until it is earned."""
