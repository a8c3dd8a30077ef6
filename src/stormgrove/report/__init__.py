"""Figures and HTML from finished numbers. Computes no score."""

from .html import write_report
from .page import Estimate, Page, Picture, Section, Table
from .pictures import save_picture

__all__ = ["Estimate", "Page", "Picture", "Section", "Table", "save_picture", "write_report"]
