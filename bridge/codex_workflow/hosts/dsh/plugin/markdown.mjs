// Escapes text for dsh, which renders it as Markdown. A model wrote the text, so it may contain anything.

/** Makes a Markdown list item of a line of plain text. */
export const listItem = (text) => `- ${text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&#|~$]/g, '\\$&')}\n`

/**
 * Lets a result render as Markdown, but keeps its line breaks, keeps `__init__.py` from turning bold, and disarms
 * images, which dsh would fetch.
 */
export function readable(text) {
  const imageless = /\][(:]/.test(text) ? text.replaceAll('![', '!\u200b[') : text
  const prose = (part) => part.replace(/\\.|[_$]/g, (s) => s.padStart(2, '\\')).replace(/(?<!\n)\n(?!\n)/g, '  \n')
  const parts = imageless.split(/(```[\s\S]*?```|`[^`\n]*`)/)
  return parts.map((part, at) => (at % 2 ? part : prose(part))).join('')
}
