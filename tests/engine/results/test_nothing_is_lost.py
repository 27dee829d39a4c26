"""Random reviews and edits, through random reruns, merges and migrations."""

import random
import shutil

import pytest
import shapely

from changecap.imagery.projection import project_shapes
from changecap.pipeline.output import merge
from changecap.resultfile import reviews
from changecap.resultfile.editing import Edit
from changecap.resultfile.schema import KINDS, LAYERS
from changecap.results.reading import Result
from changecap.results.shapes import to_wkb
from tests.engine.results.towns import CRS, GRID, MERCATOR, SHIFTED, box, open_file, sql, write_town

PLOTS = [(x, y) for x in range(10, 740, 61) for y in range(10, 480, 47)]


class Office:
    """Each plot and tile is one person's, so whatever they decide must come through unaltered."""

    def __init__(self, seed, folder):
        self.random, self.folder, self.files = random.Random(seed), folder, 0
        plots = self.random.sample(PLOTS, 70)
        self.houses = [
            (box(*plot), self.random.choice(KINDS), self.random.random()) for plot in plots[:40]
        ]
        self.vacant = [box(*plot, 12, 12) for plot in plots[40:]]
        self.decided = {}  # by note: the layer, the shape, the verdict, who gave it
        self.outlines, self.deleted, self.taken = [], [], []

    def new_path(self):
        self.files += 1
        return self.folder / f"{self.files}.gpkg"

    def run(self, earlier=(), **chosen):
        """Each model sees the houses a little otherwise."""
        pick, path = self.random, self.new_path()
        grow = pick.choice([0, 0, 0.7, -0.7])
        houses = [(shape.buffer(grow, join_style="mitre"), *rest) for shape, *rest in self.houses]
        chosen = {"grid": pick.choice([GRID, GRID, SHIFTED, MERCATOR]), **chosen}
        write_town(path, houses, (), threshold=pick.uniform(0, 0.6), earlier=earlier, **chosen)
        return path

    def work(self, path, who, outlines=True):
        pick, result, file = self.random, Result(path), open_file(path)
        crs = result.grid.crs

        def save(layer, row, values):
            """In the panel, or with SQL."""
            # Format 1 keeps no trace of a row that SQL deletes.
            traced = values or sql(path, "SELECT format_version FROM run") != [(1,)]
            if row and pick.random() < 0.4 and "wkb" not in (values or {}) and traced:
                for name, value in (values | {"reviewer": who}).items() if values else ():
                    sql(path, f"UPDATE {layer} SET {name} = ? WHERE fid = ?", value, row["fid"])
                if not values:
                    sql(path, f"DELETE FROM {layer} WHERE fid = ?", row["fid"])
            else:
                file.save([Edit(layer, row, values)], who)

        def decision(layer, row, shape):
            note = f"note {len(self.decided)}."
            verdict = pick.choice(["accepted", "rejected", "check"])
            said = reviews.sees_change(row | {"review": verdict}) if layer == "tiles" else verdict
            self.decided[note] = (layer, shape, said, who)
            return {"review": verdict, "review_note": note}

        for row in result.rows("changes", "origin = 'model'"):
            shape = project_shapes(row["shape"], crs, CRS)
            if pick.random() > 0.25 or any(shape.intersects(other) for other in self.taken):
                continue
            self.taken.append(shape)
            action = (
                pick.choice(["decide", "decide", "reshape", "delete"]) if outlines else "decide"
            )
            if action == "delete":
                self.deleted.append(shape)
                save("changes", row, None)
                continue
            values = decision("changes", row, shape)
            if action == "reshape":
                self.outlines.append(shapely.affinity.scale(shape, pick.uniform(0.7, 1.3)))
                values["wkb"] = to_wkb(project_shapes(self.outlines[-1], CRS, crs))
            save("changes", row, values)
        for _ in range(2 if outlines else 0):
            self.outlines.append(self.vacant.pop())
            save("changes", None, {"wkb": to_wkb(project_shapes(self.outlines[-1], CRS, crs))})
        free = result.rows("tiles", "review = '' AND review_note = ''")
        for row in pick.sample([row for row in free if row["tile_id"] % 2 == (who == "Ann")], 2):
            save("tiles", row, decision("tiles", row, project_shapes(row["shape"], crs, CRS)))

    def verify(self, path):
        result = Result(path)
        rows = {name: result.rows(name) for name in ("tiles", "changes", "unmatched_reviews")}
        for row in (row for layer in rows.values() for row in layer):
            row["shape"] = project_shapes(row["shape"], result.grid.crs, CRS)
        for note, (layer, shape, said, who) in self.decided.items():
            holders = [
                r for r in rows[layer] + rows["unmatched_reviews"] if note in r["review_note"]
            ]
            assert holders, note
            for row in holders:
                # Each other grid may move a tile's review by part of a tile.
                assert row["shape"].distance(shape) < (154 if layer == "tiles" else 1e-6), note
                assert who in row["reviewer"], note
                now = reviews.sees_change(row) if layer == "tiles" else row["review"]
                # A verdict on a tile may contradict a colleague's on a part of it.
                disputed = reviews.in_conflict(row) and who in row["conflict"]
                assert now == said or disputed, note
        for outline in self.outlines:
            same = [r for r in rows["changes"] if r["shape"].hausdorff_distance(outline) < 0.01]
            assert len(same) == 1
        counted = [row for row in rows["changes"] if reviews.counts(row)]
        undisputed = [row["shape"] for row in counted if not reviews.in_conflict(row)]
        assert not any(shape.intersects(gone) for shape in undisputed for gone in self.deleted)
        assert shapely.union_all([row["shape"] for row in counted]).area == pytest.approx(
            sum(site["changed_m2"] for site in result.rows("sites")), rel=0.005
        )


def as_format_1(path):
    """With what the first release could hold: verdicts and notes, and a field for names."""
    for (index,) in sql(path, "SELECT name FROM sqlite_master WHERE name LIKE '%_by_%'"):
        sql(path, f"DROP INDEX {index}")
    for (
        table
    ) in "ground sites model_outlines review_history changecap_measured changecap_shares".split():
        sql(path, f"DROP TABLE {table}")
        sql(path, f"DROP TABLE IF EXISTS rtree_{table}_geom")
        for naming in ("contents", "geometry_columns", "extensions", "ogr_contents"):
            sql(path, f"DELETE FROM gpkg_{naming} WHERE table_name = ?", table)
    for layer in ("tiles", "changes", "run"):
        for name, declared in LAYERS[layer].declared.items():
            if declared.since > 1 and name != "reviewer":
                sql(path, f"ALTER TABLE {layer} DROP COLUMN {name}")
    sql(path, "UPDATE run SET format_version = 1")


@pytest.mark.parametrize("seed", range(12))
def test_no_review_or_outline_is_lost(seed, tmp_path):
    office = Office(seed, tmp_path)
    path = office.run(grid=GRID)
    office.work(path, "Ann", outlines=False)
    as_format_1(path)
    office.verify(path)
    for _ in range(3):
        copies = [path, shutil.copy(path, office.new_path())]
        for copy, who in zip(copies, ("Ann", "Bob"), strict=True):
            office.work(copy, who)
        if office.random.random() < 0.3:  # one of them has run it again meanwhile
            copies[1] = office.run([copies[1]])
        office.random.shuffle(copies)
        merged = merge(copies, office.new_path()).output
        office.verify(merged)
        path = office.run([merged])
        office.verify(path)
