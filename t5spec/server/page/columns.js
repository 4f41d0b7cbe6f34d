// A table's choices on its file's card: the sheet, the columns, and whether the first row is text too.

import { element } from "./dom.js";

// `onSheet` is called when another sheet is chosen, whose columns only the server knows.
export function tableChoices(card, onChange, onSheet) {
  const [form, sheet, list, noHeader, whole] = ["fieldset", ".sheet", ".columns", ".no-header", ".whole"].map((each) => card.querySelector(each));
  let names = [];
  const chosen = () => [...list.querySelectorAll("input")].flatMap((box, index) => (box.checked ? [index] : []));

  form.addEventListener("input", ({ target }) => {
    if (target === sheet) {
      list.replaceChildren();
      return onSheet();
    }
    for (const each of form.querySelectorAll("input, select")) each.disabled = whole.checked && each !== whole;
    onChange(whole.checked || !names.length || chosen().length > 0);
  });

  return {
    // Without `columns`, the table has only one.
    offer({ columns = [], sheets }, isWorkbook) {
      names = columns;
      list.replaceChildren(
        ...names.map((name, index) => {
          const label = element("label", { className: "choice" });
          label.append(element("input", { type: "checkbox" }), name.trim() || `Column ${index + 1}`);
          return label;
        }),
      );
      if (sheets) sheet.replaceChildren(...sheets.map((name) => new Option(name, name)));
      sheet.parentElement.hidden = sheet.length < 2;
      whole.parentElement.hidden = !isWorkbook;
      form.hidden = false;
    },
    hide: () => (form.hidden = true),
    fields() {
      if (whole.checked) return [["format", "workbook"]];
      // Once the server has named them by a header that isn't one, the columns go by their numbers.
      const own = chosen().map((index) => (noHeader.checked ? String(index + 1) : names[index]));
      const isAsking = !list.firstChild && names.length > 0;
      const columns = own.map((name) => [own.length > 1 ? "columns" : "column", name]);
      return [...columns, ["sheet", sheet.value], ["no_header", noHeader.checked && !isAsking]];
    },
  };
}
