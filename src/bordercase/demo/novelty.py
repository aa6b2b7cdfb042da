def novelty(setting):
    from bordercase.demo.step import Step

    return Step("", {"tree.html": setting.tree})
