"""Full-text search of skills, by each database's own engine."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            """
            ALTER TABLE skills ADD COLUMN search tsvector GENERATED ALWAYS AS (
                setweight(to_tsvector('english', translate(name, '-_.', '   ')), 'A')
                || setweight(to_tsvector('english', description), 'B')
                || setweight(to_tsvector('english', translate(body, '/.', '  ')), 'D')
            ) STORED
            """
        )
        op.execute("CREATE INDEX search_skills ON skills USING gin (search)")
        return
    op.execute(
        "CREATE VIRTUAL TABLE search_skills USING fts5(org_id UNINDEXED, name, description, body, tokenize=porter)"
    )
    op.execute(
        """
        CREATE TRIGGER search_skills_added AFTER INSERT ON skills BEGIN
            INSERT INTO search_skills VALUES (new.org_id, new.name, new.description, new.body);
        END
        """
    )
    op.execute(
        """
        CREATE TRIGGER search_skills_removed AFTER DELETE ON skills BEGIN
            DELETE FROM search_skills WHERE org_id = old.org_id AND name = old.name;
        END
        """
    )
