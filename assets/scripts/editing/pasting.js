// Rows of requests, as a spreadsheet, a text editor or a slide gives them to the clipboard.

const NUMBER = /^[\d.,]*\d$/;
const ONE_NUMBER = /^[1-9]\d{0,2}([, ]\d{3})+$/; // Such as 1,000,000.

/** Between spaces, all before the last three words is the name. @param {string} line */
function bySpaces(line) {
  const words = line.trim().split(/\s+/);
  const isNumbered = words.length >= 3 && words.slice(-3).every((word) => NUMBER.test(word));
  if (!isNumbered) return [line];
  return [words.slice(0, -3).join(" "), ...words.slice(-3)].filter(Boolean);
}

/** The cells of each row, without a header. @param {string} text @returns {string[][]} */
export function pastedRows(text) {
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim());
  const last = lines.at(-1) ?? "";
  const by = (delimiter) => (line) => line.split(delimiter);
  const marked = ["\t", ";", ",", ":"].filter((each) => text.includes(each)).map(by);
  const givesARequest = (split) => split(last).length >= 3;
  const split = text.includes("\t")
    ? by("\t")
    : ([...marked, bySpaces].find(givesARequest) ?? marked[0] ?? by("\t"));
  const rows = lines.map((line) => split(line).map((cell) => cell.trim()));
  const isHeader = rows.length > 1 && rows[1].length > 1 && !/\d/.test(lines[0]);
  return rows.slice(Number(isHeader));
}

/** Whether one line is a whole request, and not the text of one cell. @param {string} line */
export function isRow(line) {
  const [cells = []] = pastedRows(line);
  const endsInNumbers = cells.length >= 3 && cells.slice(-3).every((cell) => NUMBER.test(cell));
  return endsInNumbers && !ONE_NUMBER.test(line.trim());
}
