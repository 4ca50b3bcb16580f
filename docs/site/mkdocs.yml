# stage.py gathers the pages, and writes a configuration that adds the navigation to this one.
site_name: voxgrad
strict: true
use_directory_urls: false  # pages keep their folders, so that a relative link in raw HTML still works

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
not_in_nav: /*  # the pages of source files are reached by links alone
exclude_docs: "!.*"  # a page may link into a hidden folder

theme:
  name: material
  font: false  # the theme would fetch its fonts from elsewhere
  features: [content.code.copy, navigation.footer, search.highlight, toc.integrate]
extra_css: [docs/site/style.css]

plugins:
  - search

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes
