"""The PDF and the HTML, as their reader meets them."""

import shutil

import pypdf
import pytest
from reportlab.lib.styles import ParagraphStyle

import changecap
from changecap.reports import fonts
from tests.helpers import edit, write_raster
from tests.town import BUILT, picture, write_parcels

NOTE = '<script>alert("x")</script> Łódź'


@pytest.mark.parametrize(("paper", "size"), [(None, (612, 792)), ("a4", (595, 842))])
def test_page_one_answers_the_question(town, paper, size):
    first, second, *rest = town.pages(**town.job, units="us", paper=paper, hide_known=True)
    assert "Change without a permit on 6 parcels" in first
    assert "Largest finds without a permit 4 Cañon Rd 1 new building" in first
    assert "1 matched nothing" in first and "m²" not in first
    assert second.count("sq ft, no permit") == 3 and "Change by parcel" in " ".join(rest)
    page = pypdf.PdfReader(town.written.output).pages[0]
    assert (
        len(page.images) > 6 and (round(page.mediabox.width), round(page.mediabox.height)) == size
    )


def test_a_caption_is_shown_only_where_it_speaks_of_the_parcel(town):
    text = " ".join(town.pages(**town.parcels))
    assert "Parcel 00020 Caption a building is removed (machine-written)" in text
    assert "a building is built" not in text  # those tiles have houses on several parcels


def test_left_out_cards_are_counted(town):
    assert "5 parcels left out" in " ".join(town.pages(**town.parcels, max_cards=3))
    assert "8 parcels left out" in " ".join(town.pages(**town.parcels, max_cards=0))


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
    cards = town.pages(**town.parcels)[1]
    assert cards.count("2016 2018 2020 Parcel") == 2 and "not confirmed by a later date" in cards


def test_the_page_works_in_a_browser(town):
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("there is no Chromium")
    edit(town.result, "UPDATE tiles SET review_note = ? WHERE tile_id = 3", NOTE)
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
        page.click(".marker[href='#site-8']")
        assert NOTE in page.inner_text("article:target")
        after = page.locator("#site-8 figure > svg").nth(1)
        unwiped = after.screenshot()
        page.locator("#site-8 .slider").fill("100")
        assert after.screenshot() != unwiped
        page.fill("#search", "ŁODZ")
        assert page.inner_text("#shown") == "1 of 8"
        page.fill("#search", "")
        page.select_option("#permit", "no permit")
        page.select_option("#kind", "appeared")
        assert page.locator("article:visible").count() == 5
    assert not surprises
