// One `codex-workflow serve` process, started again whenever it dies.

import { spawn } from 'node:child_process'

const HANDSHAKE = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'plugin', version: '1' } }
const FIRST_PAUSE_MS = 250
const LAST_PAUSE_MS = 60_000 // also how long a process must live to count as healthy
const KILL_AFTER_MS = 4000

/** A host may abort with any value, and dsh's is a plain object, which its agent would read as `[object Object]`. */
const interruption = ({ reason }) =>
  reason instanceof Error ? reason : new Error('The call was interrupted. Call codex_workflow_status to see what happened.')

export class Bridge {
  #config
  #listener
  #process = null
  #calls = new Map()
  #lastId = 0
  #pause = FIRST_PAUSE_MS
  #restart
  #closed = false

  /** `listener` has `started()`, `notified(method, params)` and `exited(error)`. */
  constructor(config, listener) {
    this.#config = config
    this.#listener = listener
  }

  /** Does nothing if the process is running. */
  start() {
    if (this.#process || this.#closed) return
    clearTimeout(this.#restart)
    const { command, args, env } = this.#config
    const child = (this.#process = spawn(command, args, { env: { ...process.env, ...env }, windowsHide: true }))
    const born = Date.now()
    let lastWords = ''
    child.stderr.setEncoding('utf8').on('data', (text) => (lastWords = (lastWords + text).slice(-500)))
    child.stdin.on('error', () => {}) // the 'close' event follows, and reports it
    child.on('error', (error) => (lastWords = error.message))
    child.on('close', () => this.#exited(lastWords.trim(), Date.now() - born))
    let partial = ''
    child.stdout.setEncoding('utf8').on('data', (text) => {
      const lines = text.split('\n') // `readline` would also split at U+2028, which JSON may hold
      lines[0] = partial + lines[0]
      partial = lines.pop()
      for (const line of lines) this.#receive(line)
    })
    this.call('initialize', HANDSHAKE).catch(() => {}) // later calls fail alike, and report it
    this.#listener.started()
  }

  /** Aborting `signal` cancels the request in the bridge too. */
  call(method, params, signal) {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw interruption(signal)
      if (this.#closed) throw new Error('codex-workflow has been unloaded.')
      this.start()
      const id = ++this.#lastId
      const abort = () => {
        this.#send({ method: 'notifications/cancelled', params: { requestId: id } })
        settle(interruption(signal))
      }
      const settle = (error, result) => {
        this.#calls.delete(id)
        signal?.removeEventListener('abort', abort)
        error ? reject(error) : resolve(result)
      }
      signal?.addEventListener('abort', abort)
      this.#calls.set(id, settle)
      this.#send({ id, method, params })
    })
  }

  /** The end of its input makes the bridge park its runs and exit. */
  async close() {
    this.#closed = true
    clearTimeout(this.#restart)
    const child = this.#process
    if (!child) return
    const kill = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS)
    child.stdin.end()
    await new Promise((resolve) => child.once('close', resolve))
    clearTimeout(kill)
  }

  #send(message) {
    this.#process?.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
  }

  #receive(line) {
    let message
    try {
      message = JSON.parse(line)
    } catch {
      return // not a message: a wrapper script may print lines of its own
    }
    if (message?.method) {
      if (!this.#closed) this.#listener.notified(message.method, message.params)
    } else {
      this.#calls.get(message?.id)?.(message.error && new Error(message.error.message), message.result)
    }
  }

  #exited(lastWords, lifetime) {
    this.#process = null
    const error = new Error(`codex-workflow exited${lastWords && ` (${lastWords})`}. Call codex_workflow_status.`)
    for (const settle of [...this.#calls.values()]) settle(error)
    if (this.#closed) return
    this.#listener.exited(error)
    if (lifetime > LAST_PAUSE_MS) this.#pause = FIRST_PAUSE_MS
    this.#restart = setTimeout(() => this.start(), this.#pause).unref()
    this.#pause = Math.min(2 * this.#pause, LAST_PAUSE_MS)
  }
}
