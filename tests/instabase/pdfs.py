import io

import pypdfium2

SCAN = "600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI"  # a page that is one picture


def pdf(*pages, options=""):
    """Each page's lines in 10-point Courier, the first with its baseline at (100, 700)."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}"
        f"/Kids[{' '.join(f'{4 + 2 * n} 0 R' for n in range(len(pages)))}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        shown = " T* ".join(f"({line}) Tj" for line in page.splitlines())
        text = SCAN if page == SCAN else f"BT /F 10 Tf 20 TL 100 700 Td {shown} ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{options}"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    draft = f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>".encode("cp1252")
    pypdfium2.PdfDocument(draft).save(saved := io.BytesIO())  # adds the cross-reference table
    return saved.getvalue()
