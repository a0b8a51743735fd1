from xml.etree import ElementTree

import numpy as np
import pandas as pd

import fdiv


def test_names_stay_text():
    rng = np.random.default_rng(0)
    a, b = (pd.DataFrame({"<script>": rng.normal(m, 1, 80), "<b>&": 1.0}) for m in (1.5, 0))
    page = ElementTree.fromstring(fdiv.fit(a, b, "rulsif")._repr_html_())
    assert not {"script", "b"} & {element.tag for element in page.iter()}
    assert page.find("p/strong").text == "The samples differ."
    assert "<script>" in [cell.text for cell in page.iter("td")]
    assert "<b>&" in page.find("details/ul/li").text
