"""Members of datasets, browsers' sign-ins, idempotency keys of uploads, what tasks need, and APIs that check in."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "members",
        sa.Column("dataset_id", sa.Text(), sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
    )
    # Until now every token could read every upload.
    op.execute("INSERT INTO members SELECT id, 'everyone', 'reader' FROM datasets WHERE owner IS NOT NULL")
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("token_name", sa.Text(), sa.ForeignKey("tokens.name", ondelete="CASCADE")),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.add_column("datasets", sa.Column("idempotency_key", sa.Text()))
    op.add_column("datasets", sa.Column("request_hash", sa.Text()))
    op.create_index(op.f("ix_datasets_owner_idempotency_key"), "datasets", ["owner", "idempotency_key"], unique=True)
    op.create_index(op.f("ix_selected_items_row_index"), "selected_items", ["row_index"])
    op.add_column("tasks", sa.Column("needs", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("tasks", sa.Column("by_labeller", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE tasks SET by_labeller = TRUE WHERE kind = 'selection' "
        "AND (owner = 'admin' OR owner = (SELECT owner FROM datasets WHERE id = tasks.dataset_id))"
    )
    op.add_column("workers", sa.Column("is_api", sa.Boolean(), nullable=False, server_default=sa.false()))
    # A mean over classes that lacks one of them is null. The tallies of each class stay.
    op.execute(
        "UPDATE runs SET balanced_accuracy = NULL, baseline_balanced_accuracy = NULL, macro_precision = NULL, "
        "macro_recall = NULL, macro_f1 = NULL WHERE id IN (SELECT run_id FROM class_metrics WHERE test_size = 0)"
    )
