// A table's choices on its file's card: the columns of each sheet, and whether the first row is text too.

import { element } from "./dom.js";

export function tableChoices(card, onChange) {
  const [form, sheet, list, noHeader, whole] = ["fieldset", ".sheet", ".columns", ".no-header", ".whole"].map((each) => card.querySelector(each));
  let names = []; // of each sheet's columns
  const ticked = new Set(); // by their names, so a tick holds for every sheet that has that column

  function showColumns() {
    const choice = (name) => {
      const label = element("label", { className: "choice" });
      const box = element("input", { type: "checkbox", checked: ticked.has(name) });
      box.addEventListener("input", () => (box.checked ? ticked.add(name) : ticked.delete(name)));
      label.append(box, /^\d+$/.test(name) ? `Column ${name}` : name);
      return label;
    };
    list.replaceChildren(...(names[Math.max(sheet.selectedIndex, 0)] ?? []).map(choice));
  }

  form.addEventListener("input", ({ target }) => {
    if (target === sheet) showColumns();
    for (const each of form.querySelectorAll("input, select")) each.disabled = whole.checked && each !== whole;
    onChange(whole.checked || !names.length || ticked.size > 0);
  });

  return {
    // Without `columns`, the choices stay as they were. A table that never had any has only one.
    offer({ columns, sheets = [], sheet_columns: bySheet }, isWorkbook) {
      if (columns) {
        names = sheets.length ? bySheet : [columns];
        ticked.clear();
        sheet.replaceChildren(...sheets.map((name) => new Option(name, name)));
      }
      showColumns();
      sheet.parentElement.hidden = sheet.length < 2;
      whole.parentElement.hidden = !isWorkbook;
      form.hidden = false;
    },
    hide: () => (form.hidden = true),
    fields() {
      if (whole.checked) return [["format", "workbook"]];
      // Once the server has named them by a header that isn't one, the columns go by their numbers.
      const number = (name) => String(names.find((each) => each.includes(name)).indexOf(name) + 1);
      const own = [...new Set(names.flat())].filter((name) => ticked.has(name));
      const columns = [...new Set(noHeader.checked ? own.map(number) : own)];
      return [...columns.map((name) => [columns.length > 1 ? "columns" : "column", name]), ["no_header", noHeader.checked]];
    },
  };
}
