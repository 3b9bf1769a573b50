"""How many pods a task has lost in a row."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("lost_pods", sa.Integer(), nullable=False, server_default="0"))
