"""The PDF and the HTML, as their reader meets them."""

import math
import re
import shutil
from itertools import combinations

import pypdf
import pytest
from reportlab.lib.styles import ParagraphStyle

import changecap
from changecap.reports import fonts
from changecap.reports.cover_map import DOT
from changecap.reports.wording import for_readers
from changecap.resultfile.cover_words import NOT_DETECTED
from tests.helpers import edit, pixel_box, write_raster
from tests.town import (
    BUILT,
    HEADER,
    PERMITS,
    UNPERMITTED,
    picture,
    write_parcels,
    write_table,
    write_vector,
)

NOTE = '<script>alert("x")</script> Łódź'


@pytest.mark.parametrize(("paper", "size"), [(None, (612, 792)), ("a4", (595, 842))])
def test_page_one_answers_the_question_and_page_two_lists(town, paper, size):
    first, second, *rest = town.pages(**town.job, units="us", paper=paper, hide_known=True)
    assert "Change without a permit on 6 parcels" in first
    assert "Largest finds without a permit 4 Cañon Rd 1 new building" in first
    assert "1 matched nothing" in first and "m²" not in first
    assert re.search(r"Parcels without a permit .* \d 00003 4 Cañon Rd 1 new building 3,", second)
    assert all(pin in second.partition("Pictures of each parcel")[0] for pin in UNPERMITTED)
    whole = " ".join([first, second, *rest])
    assert "1. 4 Cañon" not in whole
    assert first.count(NOT_DETECTED) == whole.count("not detected") == 1
    page = pypdf.PdfReader(town.written.output).pages[0]
    assert (round(page.mediabox.width), round(page.mediabox.height)) == size
    assert len(page.images) == 9  # the map, and both dates of four finds


def test_how_permits_were_read_and_their_conflicts_are_printed(town):
    elsewhere = ["00003", *PERMITS[0][1:]]  # its point lies on 00000
    known = write_table(town.folder / "p.csv", [HEADER, elsewhere, *PERMITS[1:]])
    job = town.job | {"known": known, "known_key": "Parcel", "max_cards": 0}
    first, *rest = town.pages(**job)
    facts = dict(town.written.input_facts)
    assert all(facts[f"Permit {what}"] in first for what in ("rows", "columns", "conflicts"))
    assert all(text in " ".join(rest) for text in facts.values())
    assert re.search(r"Permits that name two parcels .* 2 00003 New house.* 00000", " ".join(rest))
    assert [row["parcel_number"] for row in town.sheets(**job)["Permit conflicts"]] == ["00003"]


def test_no_flag_is_printed_although_warnings_name_them(town):
    text = " ".join(town.pages(zones=town.parcels["zones"], known=town.job["known"], max_cards=0))
    assert " --" in town.warnings and "--" not in text
    warning = "The a--b.tif has 3 m. Use --pixel-size or --crs. It was enlarged."
    assert for_readers(warning) == "The a--b.tif has 3 m. It was enlarged."
    assert for_readers("It is off --known-distance.") == "It is off “Permit reach”."


def test_a_caption_is_shown_only_where_it_speaks_of_the_parcel(town):
    text = " ".join(town.pages(**town.parcels))
    assert "Parcel 00020 Caption “a building is removed”" in text
    assert "a building is built" not in text  # those tiles have houses on several parcels
    assert text.count("machine-written") == 1


def test_left_out_cards_are_counted(town):
    assert "5 parcels left out" in " ".join(town.pages(**town.parcels, max_cards=3))


def test_numbers_on_the_map_do_not_hide_each_other(town):
    for left in range(16, 700, 17):
        town.draw("changes", pixel_box(left, 200, left + 12, 212), kind="appeared")
    lots = [pixel_box(left, 190, left + 17, 220) for left in range(14, 700, 17)]
    zones = write_vector(town.folder / "lots.gpkg", lots, PIN=list(map(str, range(len(lots)))))
    html = town.write("html", **town.parcels | {"zones": zones}, max_cards=0).read_text("utf-8")
    discs = [tuple(map(float, d)) for d in re.findall(r'cx="(.+?)" cy="(.+?)" r="(.+?)"', html)]
    numbered = [disc for disc in discs if disc[2] > DOT]
    assert len(discs) == town.written.sites and 20 < len(numbered) < len(discs)
    assert all(math.dist(a[:2], b[:2]) >= a[2] + b[2] for a, b in combinations(numbered, 2))


def test_endless_text_is_cut_short(town):
    endless = ["x" * 40_000, "Long Rd " * 5000, "\n".join("y" * 9000), "רחוב " * 8000] * 6
    zones = write_parcels(town.folder / "p.gpkg", ADDRESS=endless, OWNER=endless)
    edit(town.result, "UPDATE tiles SET review_note = ?", endless[1])
    options = {"zones": zones, "zone_columns": "OWNER", "title": endless[0], "author": endless[1]}
    pages = town.pages(**town.parcels | options, sort="zone", max_cards=4)
    assert "xxx…" in pages[0] and "Changed parcels" in pages[1] and len(pages) < 10


def glyphs(text):
    fonts.register()
    shaped = fonts.paragraph(text, ParagraphStyle("", fontName=fonts.REGULAR))
    return "".join(run for _, run, _ in shaped._runs(text))


def test_complex_scripts_are_shaped_and_ordered():
    assert glyphs("רחוב הרצל 12") == "12 לצרה בוחר"
    # Beh takes three other forms at the start, middle and end of a word.
    joined = glyphs("ببب")
    assert len(set(joined)) == 3 and "ب" not in joined
    assert glyphs("कि").endswith("क")  # the vowel is typed after its consonant, and drawn before


def test_letters_without_a_font_are_owned_up_to(town):
    addresses = ["شارع النيل 5", "ถนนสุขุมวิท", "महात्मा गांधी मार्ग", "רחוב הרצל"] * 6
    zones = write_parcels(town.folder / "p.gpkg", ADDRESS=addresses)
    town.pages(**town.parcels | {"zones": zones})
    assert "no font" not in town.warnings
    assert "The HTML report shows them" in town.pages(title="சென்னை")[0]


def test_cards_show_every_date_and_the_unconfirmed_last(town, stand_in):
    small, large = BUILT["permitted"], BUILT["no permit"]
    dates = [picture(), picture(large), picture(small)]
    images = [write_raster(town.folder / f"{n}.tif", image) for n, image in enumerate(dates)]
    town.result = town.folder / "series.gpkg"
    labels = ["2016", "2018", "2020"]
    changecap.series(images, town.result, dates=labels, model=stand_in, scenes="none")
    first, last = town.rows(**town.parcels, sort="area")
    assert (first["zone_id"], first["first_seen"], first["persists"]) == ("00000", "2020", "True")
    assert (last["zone_id"], last["persists"]) == ("00003", "False")
    (site,) = town.rows()
    assert site["unconfirmed"] == "1" and ", 1 not confirmed by a later date" in site["summary"]
    assert "A later date does not confirm 1 of them." in town.written.headline
    totals, _, cards = " ".join(town.pages(**town.parcels)).partition("Pictures of each")
    assert "+0.03 ha net sealed ground" in totals  # of the house that still stands
    assert len(re.findall(r"2016 2018 \d 2020 Parcel", cards)) == 2
    assert "not confirmed by a later date" in cards


def test_the_page_works_in_a_browser(town):
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("there is no Chromium")
    edit(town.result, "UPDATE tiles SET review_note = ? WHERE tile_id = 3", NOTE)
    for column, covers in ((0, ("trees", "paved")), (1, ("paved", "water"))):
        box = pixel_box(64 * column + 4, 140, 64 * column + 60, 240)
        town.draw("ground", box, cover_before=covers[0], cover_after=covers[1])
    edit(town.result, "UPDATE changes SET cover_before = NULL, cover_after = NULL")
    path = town.write("html", **town.job, title=NOTE, sort="zone")
    with sync_playwright() as playwright:
        page, surprises = playwright.chromium.launch(executable_path=browser).new_page(), []
        for event in ("dialog", "pageerror"):
            page.on(event, lambda what: surprises.append(what))
        page.on("request", lambda asked: asked.url.startswith("http") and surprises.append(asked))
        page.goto(path.as_uri())
        assert page.inner_text("h1") == NOTE
        page.click(".find")
        assert "4 Cañon Rd" in page.inner_text("article:target h3")
        page.click(".marker[href='#site-10']")
        assert NOTE in page.inner_text("article:target")
        after = page.locator("#site-10 figure > svg").nth(1)
        unwiped = after.screenshot()
        page.locator("#site-10 .slider").fill("100")
        assert after.screenshot() != unwiped
        for words, found in {
            "ŁODZ": ["21 Cañon Rd"],
            "new road": ["13 Cañon Rd"],
            "road": ["13 Cañon Rd", "14 Cañon Rd"],
            "cleared": ["13 Cañon Rd"],
            "tree": ["13 Cañon Rd"],
            "new pond": ["14 Cañon Rd"],
        }.items():
            page.fill("#search", words)
            assert page.locator("article:visible h3").all_inner_texts() == found
        page.fill("#search", "")
        page.select_option("#was", "trees")
        assert page.inner_text("#shown") == "1 of 10"
        page.select_option("#was", "")
        page.select_option("#permit", "no permit")
        page.select_option("#kind", "appeared")
        assert page.locator("article:visible").count() == 5
    assert not surprises
