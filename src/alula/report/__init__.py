"""The HTML report of a run."""

from alula.report.page import REPORT, require_free_report, write_report

__all__ = ["REPORT", "require_free_report", "write_report"]
