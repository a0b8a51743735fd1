"""A document as plain text."""

from fdiv.documents.values import Document


def render(document: Document, *, with_warnings: bool = True) -> str:
    lines, findings = [document.headline], document.findings
    if table := document.table:
        lines.append(table.caption)
        lines += ["  ".join([f"  {first:>7}", *rest]).rstrip() for first, *rest in table.rows]
    if findings.title:
        lines.append(findings.title)
    for rank, item in enumerate(findings.items, 1):
        lines.append(f"  {rank}. {item.text}" if findings.is_numbered else f"  {item.text}")
        lines += [f"    {detail}" for detail in item.details]
    lines += [f"  {fact.label:<18} {fact.text}" for fact in document.stated]
    lines += [f"Note: {note}" for note in document.notes(20)]
    if with_warnings:
        lines += [f"Warning: {warning}" for warning in document.warnings]
    return "\n".join(lines)
