// The layout of a document's PDF. document_pdf.py writes the JSON. It imports no package, so nothing is fetched.
#let data = json("document.json")
#let (ink, muted, blue, rule) = (rgb("#1c2733"), rgb("#5b6875"), rgb("#1668a8"), rgb("#dde3e9"))
#let (wash, header-fill, amber) = (rgb("#f4f7f9"), rgb("#e8eef2"), rgb("#fdf0d5"))

#set document(title: data.title)
// The last font comes with Typst. Letters that these lack are taken from any other font on the machine.
#set text(font: ("Liberation Sans", "Arial", "Helvetica", "Noto Sans", "DejaVu Sans", "Libertinus Serif"), size: 9pt, fill: ink)
#set par(spacing: .9em)
#set page(paper: data.paper, margin: (x: 15mm, top: 15mm, bottom: 18mm), footer: context {
  set text(7pt, fill: muted)
  grid(columns: (1fr, auto), gutter: 2em, box(height: 1em, clip: true, inset: (top: 1pt), data.title),
    pad(top: 1pt)[Page #counter(page).display("1 of 1", both: true)])
})
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.5em, below: .7em, sticky: true, inset: (bottom: 4pt), stroke: (bottom: .6pt + blue),
  text(12pt, fill: blue, it.body),
)

#let small(body) = text(7.5pt, fill: muted, body)

#let draw-table(item) = {
  let header-rows = if item.groups.len() > 0 { 2 } else { 1 }
  let fills = item.row_kinds.zip(item.incomplete).map(((kind, incomplete)) => {
    if incomplete { amber } else if kind == "TOTAL" { header-fill } else if kind == "SUBTOTAL" { wash }
  })
  let is-short = item.rows.len() <= 26
  block(breakable: not is-short, above: 1.3em, {
    if item.title != "" { block(sticky: true, below: .6em, strong(item.title)) }
    if item.note != "" and not is-short { block(sticky: true, below: .6em, small(item.note)) }
    {
      set text(item.font_pt * 1pt)
      set par(leading: .4em)
      table(
        columns: item.columns.map(column => column.width * 1fr),
        inset: (x, y) => (
          left: if x > 0 and not item.columns.at(x).is_number { .7em } else { .3em },
          right: .3em, y: if is-short { .45em } else { .33em },
        ),
        align: (x, y) => (if item.columns.at(x).is_number { right } else { left }) + (if y < header-rows { bottom } else { top }),
        fill: (x, y) => if y < header-rows { header-fill } else { fills.at(y - header-rows) },
        stroke: (x, y) => (
          left: if x in item.edges { .4pt + rgb("#b9c4ce") },
          bottom: if y == header-rows - 1 { .6pt + ink } else if y >= header-rows { .3pt + rule },
        ),
        table.header(
          ..item.groups.map(((name, span)) => table.cell(colspan: span, align: center + bottom, strong(name))),
          ..item.columns.map(column => strong(column.title)),
        ),
        ..item.rows.zip(item.row_kinds).map(((row, kind)) => row.zip(item.columns).map(((cell, column)) => {
          if kind != "BODY" or column.is_total { strong(cell) } else { cell }
        })).flatten(),
      )
    }
    if item.note != "" and is-short { block(above: .6em, small(item.note)) }
  })
}

#let draw(item) = {
  if item.kind == "paragraph" {
    par(item.text)
  } else if item.kind == "caption" {
    block(above: .5em, small(item.text))
  } else if item.kind == "warning" {
    block(width: 100%, above: .6em, below: .6em, fill: amber, stroke: (left: 2pt + rgb("#e08a00")), inset: 6pt, text(8pt, item.text))
  } else if item.kind == "facts" {
    block(breakable: false, table(columns: (auto, 1fr), inset: (left: 0pt, right: 8pt, y: 4pt), stroke: (x, y) => (bottom: .3pt + rule),
      ..item.pairs.map(((label, value)) => (text(fill: muted, label), value)).flatten()))
  } else if item.kind == "headline" {
    grid(columns: (1fr,) * calc.min(item.pairs.len(), 6), gutter: 5pt, fill: wash, inset: 7pt,
      ..item.pairs.map(((label, value)) => grid(rows: (auto, auto), gutter: 6pt, text(14pt, strong(value)), small(label.replace(", ", "\n")))))
  } else if item.kind == "drawing" {
    block(breakable: false, width: 100%, above: .8em, below: .8em, layout(room => {
      let picture = image(bytes(item.svg), format: "svg", width: room.width)
      if measure(picture).height > 95mm { picture = image(bytes(item.svg), format: "svg", height: 95mm) }
      align(center, picture)
      if item.caption != "" { block(above: .5em, small(item.caption)) }
    }))
  } else if item.kind == "columns" {
    block(breakable: false, grid(columns: (1fr,) * item.columns.len(), gutter: 14pt, ..item.columns.map(column => column.map(draw).join())))
  } else {
    draw-table(item)
  }
}

#grid(
  columns: (1fr, auto), gutter: 12pt, align: bottom,
  { text(19pt, strong(data.title)); block(above: .9em, text(10pt, fill: muted, data.subtitle)) },
  if data.has_logo { box(width: 45mm, height: 18mm, align(right + bottom, layout(room => {
    let logo = image("logo.png", height: room.height)
    if measure(logo).width > room.width { image("logo.png", width: room.width) } else { logo }
  }))) },
)

#let appendices = 0
#for section in data.sections {
  let title = section.title
  if section.is_appendix {
    appendices += 1
    title = "Appendix " + numbering("A", appendices) + ": " + title
    if appendices == 1 { pagebreak(weak: true) }
  }
  let body = { heading(title); section.blocks.map(draw).join() }
  if section.is_sideways { page(flipped: true, body) } else { body }
  if section.is_cover { pagebreak(weak: true) }
}
