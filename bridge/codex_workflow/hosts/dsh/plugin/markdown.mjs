// dsh renders Markdown, and the bridge's texts hold a model's words.

/** Makes a Markdown list item of a line of plain text. */
export const listItem = (text) => `- ${text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&#|~$]/g, '\\$&')}\n`

/** A result is Markdown, but must keep its line breaks and its `__init__.py`, and fetch no image. */
export function readable(text) {
  const imageless = /\][(:]/.test(text) ? text.replaceAll('![', '!\u200b[') : text
  const prose = (part) => part.replace(/\\.|[_$]/g, (s) => s.padStart(2, '\\')).replace(/(?<!\n)\n(?!\n)/g, '  \n')
  const parts = imageless.split(/(```[\s\S]*?```|`[^`\n]*`)/)
  return parts.map((part, at) => (at % 2 ? part : prose(part))).join('')
}
