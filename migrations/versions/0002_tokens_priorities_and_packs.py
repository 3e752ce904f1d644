"""Named tokens, priorities, devices, packs, tracebacks and the record of deleted folders."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
    )
    op.create_table(
        "tombstones",
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("folder", name=op.f("pk_tombstones")),
    )
    op.add_column("jobs", sa.Column("priority", sa.Integer(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("device", sa.Text(), server_default="auto", nullable=False))
    op.add_column("tasks", sa.Column("pack", sa.Text(), nullable=True))
    op.add_column("tasks", sa.Column("traceback", sa.Text(), nullable=True))
    op.create_index(op.f("ix_tasks_job_id_state"), "tasks", ["job_id", "state"])
    op.add_column("workers", sa.Column("trains", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("paused", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True))
