"""Case studies: chosen held-out times, each shown with the models that did not see it."""

from .choice import check_case_studies, eventful_times
from .sections import with_case_studies

__all__ = ["check_case_studies", "eventful_times", "with_case_studies"]
