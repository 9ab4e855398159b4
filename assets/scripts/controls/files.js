// A chosen file, as text or in the form in which a message can carry it.

/** @param {File} file @param {"readAsText" | "readAsDataURL"} how @returns {Promise<string>} */
const readFile = (file, how) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader[how](file);
  });

/** Unlike `file.text()`, this honours a byte-order mark. @param {File} file */
export const textInFile = (file) => readFile(file, "readAsText");

/** @param {File} file */
export const base64Of = async (file) =>
  (await readFile(file, "readAsDataURL")).split(";base64,")[1] ?? "";
