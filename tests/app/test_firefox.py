"""The main path in Firefox. Playwright drives only its own build of that, so this uses Selenium."""

import shutil

import pytest
from driving import SIZE, add_frames, eventually

import alula


@pytest.fixture
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs Selenium")
    program, driver = shutil.which("firefox") or shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:  # with both paths, it fetches nothing
        browser.set_window_size(1280, 810)
        yield browser


def test_labelling_and_proofreading(study, run, serve, firefox):
    from selenium.webdriver import ActionChains, Keys

    def shows(name, text):
        eventually(lambda: text in firefox.find_element("id", name).get_property("textContent"), True)

    def pointer_at(x, y):
        stage = firefox.find_element("id", "label-stage")
        scale = min(stage.size["width"] / SIZE[0], stage.size["height"] / SIZE[1])
        return stage, round((x - SIZE[0] / 2) * scale), round((y - SIZE[1] / 2) * scale)

    add_frames(study, [0])
    alula.correct(run).swap_tracks(0, 1, first=10)
    firefox.get(serve(alula.open_study(run, study.folder)).address + "#label")
    shows("label-hint", "Click on snout")
    ActionChains(firefox).move_to_element_with_offset(*pointer_at(70, 50)).click().perform()
    ActionChains(firefox).click_and_hold().move_to_element_with_offset(*pointer_at(90, 60)).release().perform()
    eventually(lambda: study.labels().keypoints[:, 0].round(-1).tolist(), [[90, 60]])

    ActionChains(firefox).send_keys("4").perform()
    shows("queue", "10 · Jump")
    ActionChains(firefox).send_keys("n").perform()
    shows("proof-hint", "It leapt")
    ActionChains(firefox).send_keys("s", Keys.ENTER).perform()
    shows("queue-note", "None found")
    assert (alula.correct(run).poses.select(track=0).boxes[:, 1] < 90).all()
