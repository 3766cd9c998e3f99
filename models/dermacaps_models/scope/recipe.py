"""A recipe's `scope` table."""

from pydantic import Field

from dermacaps.bundle import Record


class ScopeRecipe(Record):
    images: int = Field(ge=10)  # the most dermoscopy images to fit on
    drawn: int = Field(ge=10)  # pictures of other things
