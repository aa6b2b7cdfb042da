"""The demo's audit: wrong labels are planted among the new rows, and then looked for."""

import numpy as np

import bordercase as bc
from bordercase.demo.step import Setting, Step

PLANTED_SHARE = 0.05


def audit(setting: Setting) -> Step:
    new, rng = setting.new, np.random.default_rng(0)
    classes, codes = np.array(new.classes), np.array(new.label_codes)
    planted = rng.choice(len(new), round(PLANTED_SHARE * len(new)), replace=False)
    codes[planted] = (codes[planted] + rng.integers(1, len(classes), len(planted))) % len(classes)
    audited = bc.audit_labels(
        bc.Predictions(new.proba, classes, labels=classes[codes], ids=new.ids, items=new.items)
    )
    return Step(
        f"For the audit, {len(planted):,} wrong labels were planted at random among the "
        f"{len(new):,} images that the network never saw. {audited.suspect[planted].sum():,} of "
        "them are among its suspects.",
        {"audit.html": audited},
    )
